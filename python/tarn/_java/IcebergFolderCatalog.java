package tarn;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FilterFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.hadoop.HadoopCatalog;
import org.apache.iceberg.hadoop.HadoopTableOperations;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.util.LockManagers;

/** Iceberg's Hadoop catalog, which commits by renaming a metadata file, with a rename that never replaces one. */
public class IcebergFolderCatalog extends HadoopCatalog {
    @Override
    protected TableOperations newTableOps(TableIdentifier table) {
        return new Operations(new Path(defaultWarehouseLocation(table)), super.newTableOps(table).io(), getConf());
    }

    static class Operations extends HadoopTableOperations {
        Operations(Path location, FileIO io, Configuration settings) {
            super(location, io, settings, LockManagers.defaultLockManager());
        }

        @Override
        protected FileSystem getFileSystem(Path path, Configuration settings) {
            return new Store(super.getFileSystem(path, settings));
        }
    }

    static class Store extends FilterFileSystem {
        Store(FileSystem store) {
            super(store);
        }

        @Override
        public boolean rename(Path from, Path to) throws IOException {
            if (!to.getName().endsWith(".metadata.json")) return super.rename(from, to);
            byte[] content = Commits.read(getRawFileSystem(), from);
            try {
                Commits.create(getRawFileSystem(), to, content);
            } catch (FileAlreadyExistsException lost) {
                return false;
            } catch (IOException failure) {
                // After an IOException, Iceberg would take the commit for failed, and delete its files.
                throw new CommitStateUnknownException(failure);
            }
            try {
                delete(from, false);
            } catch (IOException ignored) {
                // The commit stands, and nothing reads the file that is left.
            }
            return true;
        }
    }
}
